"""Conversations and their sessions: the lock, chatting, and the transcript."""
