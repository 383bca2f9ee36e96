"""Every limit on input. docs/reference/records.md states the same figures."""

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

MAX_ID_CHARACTERS = 200
# Several ids share one B-tree entry, which holds 2,704 bytes.
MAX_ID_BYTES = 256
MAX_NAME_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 100_000
MAX_VALUE_CHARACTERS = 4_000
MAX_MEMORY_CHARACTERS = 20_000

FIRST_YEAR = 1900
LAST_YEAR = 2200

MAX_LINE_BYTES = MIB
MAX_ROW_CHARACTERS = MIB
MAX_HEADER_LINE = 50
MAX_ENTRY_CHARACTERS = 16 * MIB
# The depth at which pydantic's own JSON parser stops.
MAX_JSON_DEPTH = 200

MAX_BODY_BYTES = 8 * MIB
MAX_BATCH_RECORDS = 5_000

MAX_ZIP_BYTES = 20 * GIB
MAX_ZIP_MEMBER_BYTES = 4 * GIB

# A row of an export can hold a whole prompt, and a labelled chat all of its turns.
MAX_LONG_LINE_BYTES = 256 * MIB
