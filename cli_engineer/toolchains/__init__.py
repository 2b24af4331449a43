"""What is known about each ecosystem."""
