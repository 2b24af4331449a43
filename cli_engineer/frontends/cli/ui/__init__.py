"""What the terminal shows and asks. `progress` and `formatting` load neither rich nor prompt_toolkit."""
