"""The terminal UI's views other than chats."""
