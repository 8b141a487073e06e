"""One module for each family of formats. Each has `read(file, kind, settings) -> Loaded`."""
