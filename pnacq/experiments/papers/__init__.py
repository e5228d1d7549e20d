"""The three papers' tables and figures, with their printed values beside ours."""
