"""What harnesses load besides their chats: skills, instructions and memory."""
