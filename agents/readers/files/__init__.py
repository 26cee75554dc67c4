"""Reads a file of any kind as pages of text, and shows its pictures.

Call `media_types.of` and `reading`. The other modules run in the child process of `bounded`:
`kinds` names the reader of each media type, and `paging` picks what was asked for.
"""
