"""Everything public: check the arguments, build the settings, call an operation."""
