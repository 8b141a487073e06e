"""Compare someone's result with the right one: where it differs, why, and on what grid."""
