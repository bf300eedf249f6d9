"""Taking a chat back to before one of its prompts, and returning to what was set aside."""
