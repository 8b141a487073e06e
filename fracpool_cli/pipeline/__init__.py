"""One job: read, pool, draw, write."""
