"""A module for each subject. `main.COMMANDS` names their functions."""
