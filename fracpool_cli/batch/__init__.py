"""Many jobs: find inputs, name outputs, run them on an executor, keep the manifest."""
