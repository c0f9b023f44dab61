import html

from gpdml.tracking import pages


def test_markdown_is_escaped():
    escaped = pages.escape_markdown("[a](b) <i>\n*c* |t|")
    assert html.unescape(escaped) == "[a](b) <i> *c* |t|"
    assert not set(escaped) & set("[<*|\n")


def test_truncation_keeps_user_notes():
    generated = ["Verdict.", "More.", "Caption.", "table " * 20]
    user_notes = "Mine. " * 20
    previous = f"{pages.merge_description(generated, '', 300)}\n\n{user_notes}"
    assert pages.merge_description(generated, previous, 200).startswith(f"Verdict.\n\nMore.\n\n{user_notes}")
    assert pages.merge_description(generated, previous, 100) == previous
