"""One task for each command: it plans a job's outputs from headers, and then writes them."""
