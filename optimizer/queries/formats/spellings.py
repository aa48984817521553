"""The one table of how authors spell fields and labels. Case and separators never matter."""

import difflib
import re
import unicodedata
from functools import lru_cache

from optimizer.core.query import Split


@lru_cache(maxsize=4096)
def word(value: str) -> str:
    """A label without its case and separators: `No-Trigger` and `no_trigger` are one word."""
    text = unicodedata.normalize("NFKC", value).strip().casefold()
    return re.sub(r"[\s_.'’-]", "", text) if re.search(r"[^\W\d]", text) else text


def key(name: object) -> str:
    """A field's name as a word. Headers are often asked as questions: `Should trigger? (y/n)`."""
    return word(re.sub(r"\([^()]*\)|[?:*]", "", str(name)))


def _words(spellings: str, verbs: str = "-") -> tuple[str, ...]:
    return tuple(word(form.format(verb)) for form in spellings.split() for verb in verbs.split())


_VERBS = "trigger fire activate activation load invoke match use route select"

# Fields of a row

TEXT = _words(
    "query prompt q question user_query user_prompt query_text prompt_text input user_input "
    "request user_request request_text user_message utterance user_says message text phrase "
    "task ask user 问题 提示词 用户输入"
)
"""In order of preference."""
SHOULD = frozenset(_words("should_{} must_{} expect_{} expected_{} expects_{}", _VERBS))
SHOULD |= frozenset(_words("should_{}_skill should_be_{}ed {}_expected expected_to_{}", _VERBS))
SHOULD |= frozenset(_words("skill_should_{0} expected_{0}ed expected_{0}d", _VERBS))
SHOULD |= frozenset(_words("expected_skill_{0}ed expected_skill_{0}d", _VERBS))
SHOULD |= frozenset(_words("skill_expected 是否触发 应该触发 是否应该触发"))
SHOULD_TRIGGER = word("should_trigger")
YES_UNLESS_MARKED = frozenset(_words("expect_activation"))
"""Formats with this field give it only where it is false."""
SHOULD_NOT = frozenset(
    _words("should_not_{} shouldnt_{} must_not_{} do_not_{} dont_{} never_{}", _VERBS)
)
IS_NEGATIVE = frozenset(_words("negative is_negative negative_case negative_test"))
MAYBE_LABEL = frozenset(
    _words(
        "expected expect expects expectation label expected_label expected_result should "
        "expected_outcome expected_decision expected_behavior trigger triggers fire activate "
        "activation positive is_positive polarity gold want route"
    )
)
"""These hold a label in some files, a skill's name in others, and prose in the rest."""
KIND = _words("type kind class category case_type test_type group bucket")
EXPECTED = frozenset(
    _words("expected_{} expect_{} correct_{} gold_{} required_{}", "skill skills skill_name")
    + _words("route_to routes_to should_route_to expected_primary expected_agent skills")
    + _words("primary_skill expected_primary_skill expected_owner expected_routing")
    + _words("expect_activation_include")
)
EXPECTED_SKILL = word("expected_skill")
OUR_SKILL_FIELDS = frozenset(_words("expected_skills expected_any forbidden_skills"))
ALL_OF = frozenset(_words("expected_skills required_skills expect_activation_include"))
"""A list under any other field may also mean that one of its skills is enough."""
ANY_OF = frozenset(
    _words("{0} expected_{0} expect_{0} expected_skills_{0} {0}_skills", "any_of one_of")
    + _words("expected_any expect_any expected_skills_any expected_any_skill expected_any_skills")
)
ALTERNATIVES = frozenset(
    _words("accept accepts also_accept acceptable acceptable_skills accepted_skills also_ok")
    + _words("acceptable_{0} acceptable_{0}s {0}_skills accepted_{0}s", "alternative alternate")
)
"""Skills that may load in place of the expected one."""
FORBIDDEN = frozenset(
    _words(
        "forbidden_{} forbid_{} expected_not_{} not_expected_{} unexpected_{} excluded_{} not_{}",
        "skill skills",
    )
    + _words("forbidden forbid must_not should_not not_expected expected_not expect_not")
    + _words("avoid_skills expect_activation_exclude")
)
OF_SKILLS_OR_OUTPUT = frozenset(
    _words("should_{0} must_{0} expect_{0} expected_{0} should_not_{0} must_not_{0}", "match use")
    + _words("forbidden forbid must_not should_not not_expected expected_not expect_not")
)
"""Tests of output use these too, for phrases, patterns and tools."""
SUBJECT = _words("skill skill_name skill_id target_skill skill_under_test skill_path target")
"""The skill that a yes or a no speaks of."""
LABEL_FIELDS = frozenset().union(
    SHOULD, SHOULD_NOT, IS_NEGATIVE, MAYBE_LABEL, KIND, EXPECTED, ANY_OF, FORBIDDEN, SUBJECT
)
TITLES = _words("name id agent path")
"""One of these may name the skill that a section of a file is for."""
REMARKS = _words("id note notes why reason rationale comment description lang language tags")
LABELLED_BY = _words("labelled_by labeled_by")
WRITTEN_BY_US = frozenset(_words("evidence labelled_by situation"))
"""In such a row `skill` is surely the one that the label speaks of."""
MESSAGES = _words("messages conversation turns input")
HISTORY = frozenset(
    _words("history history_file chat_history conversation_history prior_context")
    + _words("prior_{0} previous_{0} earlier_{0} context_{0} setup_{0}", "turns messages")
)
SECTIONS = word("markdown_sections")
"""The headings above a row of a Markdown file, of which one may name its skill."""
SPLIT = _words("split partition subset set")
WRAPPERS = frozenset(
    _words("input inputs vars execution expected expect expect_activation metadata")
)
"""Their fields count as the row's own."""
GRADERS = _words("graders assert assertions")
OUTPUT_CHECK = word("output_check")
OUTPUT_CHECKS = frozenset((*GRADERS, OUTPUT_CHECK, *_words("expectations expected_output")))
"""A row that has these and no label tests what the agent does, not what it loads."""

KNOWN_FIELDS = LABEL_FIELDS.union(TEXT, REMARKS, SPLIT, WRITTEN_BY_US)

# Values

_YES = (
    _words("true t yes y 1 1.0 on positive pos true_positive should expected ✓ ✔ ✅ +")
    + _words("{0}yes yes{0}", "✓ ✔ ✅")
    + _words("{} {}s {}d {}ed should_{} must_{} {}_positive positive_{} should_{}_skill", _VERBS)
    + _words(
        "wahr vrai verdadero verdadeiro vero waar ja oui sí si sim 是"
    )  # spreadsheets translate
)
_NO = (
    _words("false f no n 0 0.0 off negative neg should_not not_expected ✗ ✘ ❌ none skip ignore")
    + _words("{0}no no{0}", "✗ ✘ ❌")
    + _words("no_{} not_{} not_{}d not_{}ed non_{} anti_{} {}_negative negative_{}", _VERBS)
    + _words("hard_negative true_negative adversarial_negative negative_control does_not_trigger")
    + _words("shouldnt should_skip silent quiet abstain")
    + _words("falsch faux falso onwaar nein non nee não 否")
    + tuple(SHOULD_NOT)
)
LABELS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
HINTS = dict.fromkeys(_words("explicit implicit contextual direct indirect in_scope"), True)
HINTS |= dict.fromkeys(
    _words("near_miss near_misses near_neighbor near_neighbour unrelated out_of_scope"), False
)
"""Kinds of row that imply a label, unless the row itself says otherwise."""
UNDECIDED = frozenset(
    _words("edge_case ambiguous borderline either should_decline clarify optional dont_care")
)
NO_SKILL = frozenset(_words("none neither null nil no_skill no_skills nothing n/a - — (none) no"))
NO_SKILL |= {"", *_words("false no_one nobody no_match no_trigger no_route none_of_these")}
NO_SKILL |= set(_words("<none> no_skill_needed no_skill_expected none_expected out_of_scope"))
BY_A_MODEL = frozenset(_words("model llm ai model_labelled model_labeled"))
SPLITS: dict[str, Split] = {
    **dict.fromkeys(_words("train training"), "train"),
    **dict.fromkeys(_words("validation val valid validate dev development"), "validation"),
    **dict.fromkeys(_words("test testing"), "test"),
}
HELD_OUT = frozenset(_words("holdout held_out"))
"""The test split beside a validation split; otherwise the validation split."""

# Lists of rows

_ROWS = "prompts queries cases examples tests evals items scenarios tasks phrases triggers"
LISTS = frozenset(_words("{} test_{} trigger_{} eval_{} activation_{}", _ROWS))
LISTS |= frozenset(_words("trigger triggering activation routing data rows"))
NOT_LISTS = frozenset(_words("notes tags keywords comments negative_patterns changelog"))
"""Lists of strings that are known to hold no queries."""
BARE_VERBS = frozenset(_words("{} {}s", _VERBS))
"""`trigger:` heads the positives only if negatives stand beside it; else it heads all rows."""


@lru_cache(maxsize=4096)
def misspelled(field: str) -> str | None:
    """The field of our own format that this one is a slip for. Ignoring it would change a label."""
    if any(field in known for known in (SHOULD, SHOULD_NOT, EXPECTED, ANY_OF, FORBIDDEN)):
        return None
    names = ("should_trigger", "expected_skills", "expected_any", "forbidden_skills")
    ours = {word(name): name for name in names}
    return next((ours[near] for near in difflib.get_close_matches(field[:40], ours, 1, 0.9)), None)


def is_near_label(value: str) -> bool:
    return bool(difflib.get_close_matches(word(value)[:40], LABELS, 1, 0.92))


def list_word(name: object) -> str:
    """The label that heads a list: `should_trigger_prompts` and `negatives` each have one."""
    spelled = key(name)
    for ending in ("", *_ROWS.split(), "s"):
        stem = spelled.removesuffix(ending)
        if stem in LABELS or stem in HINTS:
            return stem
    return ""


def file_word(stem: str) -> str:
    """The label that a file's name gives its rows, as `should_not_trigger.txt` does."""
    label = list_word(stem)
    return label if label.startswith(("should", "positive", "negative", "nearmiss")) else ""
