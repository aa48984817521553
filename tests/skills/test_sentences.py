import pytest

from optimizer.skills.sentences import claims_and_exclusions, is_trigger, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Reads files, e.g. CSV vs. TSV.", "Use for .xlsx too."],
        ['Use when asked "Why? Tell me." by a user.', "Not for tests."],
        ["Works with Engine 8.", "Use for models (incl. Old ones. Rare).", "Fast!"],
        ["核对账单。", "不适用于报税。"],
    ],
)
def test_splits_only_at_the_ends_of_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_a_wrapped_line_goes_on_and_a_paragraph_ends():
    assert split_sentences("Reads\nPDF files\n\nuse for forms") == [
        "Reads PDF files",
        "use for forms",
    ]


@pytest.mark.parametrize(
    "exclusion",
    [
        "Do NOT use for tax returns.",
        "DO NOT TRIGGER when: filing taxes.",
        "Not for tax returns.",
        "Skip for tax returns.",
        "For tax returns, use tax-filing.",
        "For tax returns→taxes.",
        "To file a return, use the taxes skill.",
    ],
)
def test_finds_exclusions(exclusion):
    assert claims_and_exclusions(f"Keeps books. {exclusion}") == ("Keeps books.", exclusion)
    assert not is_trigger(exclusion)


@pytest.mark.parametrize(
    "claim",
    [
        "Use when the totals do not match.",
        'Use when the user says "this is not for me".',
        "Use for audits — not just the yearly ones.",
        "Triggers on CSV→ledger imports.",
    ],
)
def test_a_negative_word_is_not_always_an_exclusion(claim):
    assert claims_and_exclusions(claim) == (claim, "")
    assert is_trigger(claim)


def test_a_sentence_can_turn_halfway():
    assert claims_and_exclusions("Use for audits; excludes tax.") == (
        "Use for audits;",
        "excludes tax.",
    )
