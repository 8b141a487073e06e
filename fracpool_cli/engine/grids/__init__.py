"""From sizes, schemes and seeds to the windows of each axis."""
