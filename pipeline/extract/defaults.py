"""The defaults that the settings share with extraction. Every command reads them, so this imports nothing."""

PACK_TOKENS = 3000
"""The most text of a pack's own turns. Its context may be as long again."""
