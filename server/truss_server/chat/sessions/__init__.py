"""The record of a chat, which the rest of this layer stands on."""
