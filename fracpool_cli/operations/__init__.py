"""Pool, Weldon, unpool and check on an `Image`. Every caller goes through these."""
