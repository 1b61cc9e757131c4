"""Keeping a deployment true: backup, restore, fsck, and new keys."""
