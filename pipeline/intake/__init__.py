"""Take turns, claims and news of channels in."""
