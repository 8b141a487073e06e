"""Pool, Weldon, unpool and check on an `Image`."""
