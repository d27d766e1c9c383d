"""Synthesis: tasks cut from real Python source, solved by a script through the real runner."""
