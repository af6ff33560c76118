"""Sources in and out of a space: chunk, embed, extract, commit, delete."""
