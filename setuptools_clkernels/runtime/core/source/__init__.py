"""What a program is: its options, its text with the headers written in, and its key.

May import: nothing else of the core's folders.
"""
