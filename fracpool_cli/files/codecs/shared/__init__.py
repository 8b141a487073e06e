"""What several codecs have in common."""
