"""The options that commands share, a module for each group, and the settings that they give."""
