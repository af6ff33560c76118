"""The stated limits on input. Each sits well above real use."""

MEGABYTE = 1024 * 1024

# Each limit on files bounds what reading really costs: docs/files.md has the figures.
FILE_BYTES = 1024 * MEGABYTE  # of a format that is read piece by piece
TEXT_BYTES = 100 * MEGABYTE  # of one that is held whole, and of the XML in an archive
UNPACKED_BYTES = 1024 * MEGABYTE
MARKUP_BYTES = 10 * MEGABYTE  # of subtitles, and of RTF without its pictures
XML_NODES = 2_000_000  # tags and attributes
HTML_TAGS = 300_000
JSON_VALUES = 5_000_000
JSON_DEPTH = 64
RECORDS_PER_FILE = 5_000_000
TABLE_ROWS = 1_100_000  # of a table that is one source; a sheet has at most 1,048,576
SHEET_CELLS = 5_000_000
MESSAGE_BYTES = 50 * MEGABYTE  # of one email
ATTACHMENT_DEPTH = 4
PDF_PAGES = 10_000
PDF_CELLS = 1_000_000  # lines, and cells of tables
PAGE_CHARACTERS = 200_000
SCANNED_PAGES = 500
IMAGE_PIXELS = 64_000_000

SOURCE_CHARACTERS = 50_000_000
TITLE_CHARACTERS = 100_000
NAME_CHARACTERS = 32_000  # of a space, a source id, a conversation or a record key
METADATA_BYTES = 64 * 1024
LABELS_TIMES_TEXT = 100_000_000_000  # characters of title and metadata, times those of the text

QUERY_CHARACTERS = 32_000
TOP_K = 200
CONTEXT_TOKENS = 200_000
ALSO_SPACES = 32
PATH_HOPS = 5

QUEUED_SOURCES = 100_000  # per space
JOB_SOURCES = 500_000  # all are held in memory until they are accepted, at about 2 kB each
