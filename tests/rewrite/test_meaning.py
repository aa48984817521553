import pytest

from optimizer.rewrite.local.shorten import shorten
from optimizer.rewrite.meaning import dropped_parts, lost_meaning

NAMES = ["ledger", "kit:db-tuning", "logs"]
HOLD = "Deletes old customer records (except those under legal hold) from the warehouse."
NOT_FOR = "Writes invoices for firms. Do not use for payroll, expense claims, or tax returns."
POINTS = "Writes invoices for small firms, and no journal entries (use ledger)."
ONLY = "Deploys the service to production. Use only when the user explicitly asks for a release."
BOTH = "Plans work for the team. Use when a task is large, vague, and urgent."


@pytest.mark.parametrize(
    ("original", "shorter", "lost"),
    [
        (HOLD, "Deletes old customer records.", "legal hold"),
        (HOLD, "Purges stale client data.", "legal hold"),
        (HOLD, "Deletes old records, including those under legal hold.", "legal hold"),
        (NOT_FOR, "Writes invoices. Not for payroll or tax returns.", "expense claims"),
        (NOT_FOR, "Writes invoices. Use for payroll, expense claims, or tax.", "payroll"),
        (NOT_FOR, "Bills clients. Not for payroll.", "expense claims"),
        (POINTS, "Writes invoices, no journal entries.", "pointer to ledger"),
        ("Backs up data; db-tuning covers slow queries.", "Backs up data.", "db-tuning"),
        ("Makes slides. For charts, see chart-maker.", "Makes slides, not charts.", "chart-maker"),
        (ONLY, "Deploys the service. Use when the user asks for a release.", "only when"),
        (BOTH, "Plans work. Use when a task is large and urgent.", "vague"),
        ("Formats code, unless it is generated.", "Formats code.", "generated"),
        ("Merges branches if the checks pass.", "Merges branches.", "checks pass"),
        ("Edits hooks. Delegates 100% to hook-docs for details.", "Edits hooks.", "hook-docs"),
        ("Lints. Works with the style-rules skill.", "Lints code.", "style-rules"),
        ("Assigns tasks. Skip invoice scans.", "Assigns tasks.", "invoice scans"),
        ("Checks a change. Writes no test files.", "Checks a change.", "test files"),
        ("Weighs options. Scoped to technical ones.", "Weighs options.", "technical"),
        ("Watches reviews. GitLab (incl. hosted) only.", "Watches reviews.", "GitLab"),
        ("Writes posts. Deprecated in favour of prose.", "Writes posts.", "Deprecated"),
        ("Builds forms — do NOT use raw tags.", "Builds forms.", "raw tags"),
        ("Use when work starts and no spec exists.", "Use when work starts.", "spec exists"),
        ("生成发票。不适用于工资单、报税。", "生成发票。不适用于工资单。", "报税"),
    ],
)
def test_a_lost_exception_condition_or_pointer_is_named(original, shorter, lost):
    assert lost in lost_meaning(original, shorter, NAMES)


@pytest.mark.parametrize(
    ("original", "shorter"),
    [
        (HOLD, "Purges old records not on legal hold."),
        (HOLD, "Deletes old records; legal holds are exempt."),
        (HOLD, "Deletes old records, unless frozen by lawyers."),
        (NOT_FOR, "Writes invoices; not payroll, expenses or taxes."),
        (NOT_FOR, "Writes invoices. Never for wages, expenses or tax."),
        (NOT_FOR, "Writes invoices, not other paperwork."),
        (POINTS, "Writes invoices. Journal entries → ledger."),
        (ONLY, "Deploys to production, solely on explicit request."),
        (BOTH, "Plans large, vague, urgent tasks."),
        ("Reads logs and the general ledger, not only totals.", "Reads the books."),
        ("Gives read-only access, even if the user never says SQL.", "Grants reading."),
        ('Fixes sign-in. Use when told "I cannot log in, unless I retry".', "Fixes sign-in."),
    ],
)
def test_a_faithful_paraphrase_is_not_refused(original, shorter):
    assert lost_meaning(original, shorter, NAMES) is None


@pytest.mark.parametrize(
    ("sentence", "kept"),
    [
        (HOLD, "(except those under legal hold)"),
        (NOT_FOR, "payroll, expense claims, or tax returns"),
        (POINTS, "(use ledger)"),
        (BOTH, "large, vague, and urgent"),
        ("Use when changing a table, column, index, or key.", "table, column, index, or key"),
        ("Use for backups, restores, failovers, or grants.", "restores, failovers"),
        ("Use when the build is red and when nobody is on call.", "nobody is on call"),
        ("Sends slow, stuck, or failing queries to db-tuning.", "slow, stuck, or failing queries"),
        ("Restarts the whole service (after a backup).", "(after a backup)"),
        ("Rotates all the signing keys, but only in staging.", "only in staging"),
        ("Grades screens; targets without a window abort.", "without a window"),
        ("Requires a paid plan.", "Requires a paid plan"),
    ],
)
def test_no_local_cut_touches_them(sentence, kept):
    text = f"Looks after the company's systems. {sentence} Ships with a dark theme."
    texts = list(shorten(text, len(text) - 1, skill_names=NAMES))
    assert all(kept in shorter for shorter in texts)
    assert "dark theme" not in texts[-1]


def test_what_else_was_dropped_is_named():
    original = "This skill should be used to bill (PDF, HTML), chase debts, or quote. Has a theme."
    assert dropped_parts(original, "Use to bill or quote.") == (
        "PDF, HTML",
        "chase debts",
        "Has a theme",
    )
    assert dropped_parts(original, original) == ()
