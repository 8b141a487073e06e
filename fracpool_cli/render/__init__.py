"""Arrays and grids to pictures."""
