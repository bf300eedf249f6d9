"""DeepSeek Harness, which runs through the ACP adapter."""
