"""What the operators need to know of an array: its dtype, layout, NaN and flat indices."""
