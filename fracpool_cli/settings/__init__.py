"""What the user asked for, as frozen values that check themselves. Standard library only."""
