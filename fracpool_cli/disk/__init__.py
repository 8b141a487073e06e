"""Put files in place safely, whatever their format."""
