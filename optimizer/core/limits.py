"""Sizes past which input is refused. All are far above real use."""

MAX_FILE_BYTES = 5_000_000
MAX_QUERIES = 10_000
MAX_QUERY_CHARS = 20_000
MAX_SEARCH_FILES = 50_000  # listed in the search for query files, which then stops with a warning
MAX_SEARCH_SECONDS = 10  # of processor time, so that a busy machine finds the same files
MAX_SKILLS = 5_000
MAX_NESTING = 50
MAX_YAML_NODES = 500_000  # counted with aliases expanded
MAX_CASES = 1_000
MAX_ASSERTIONS = 200  # in one case
MAX_OUTPUT_FILES = 1_000  # kept of one behavior run
MAX_OUTPUT_BYTES = 20_000_000  # kept of one behavior run
MAX_TRACE_CHARS = 100_000
MAX_REPLY_CHARS = 500_000  # of a text model
MAX_WORKSPACE_FILES = 20_000
MAX_WORKSPACE_BYTES = 200_000_000
