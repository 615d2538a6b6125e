import pytest

from agentrota.integrations.forges.markdown import inert_outside_code

CODE = "```suggestion\n@cache\ndef f() -> List<T>: /usr/bin # fixes #1\n```"


def test_code_stays_as_it_is_and_the_text_around_it_does_nothing():
    assert inert_outside_code(f"Hi @all\n\n{CODE}\n/close") == f"Hi @\u2060all\n\n{CODE}\n/\u2060close"


@pytest.mark.parametrize(
    "text",
    [
        "~~~\n```\n~~~\n@all\n```",
        " ```\n```\n@all\n```",
        "```\n ```\n@all\n```",
        ">>>\n```\n>>>\n@all\n```",
        "$$\n```\n$$\n@all\n```",
        "```\r```\r@all\n```",
        "- a\n  ```\n@all\n  ```",
        "```\n@all",
    ],
)
def test_a_mention_that_a_forge_may_see_outside_a_code_block_is_defused(text):
    assert "@all" not in inert_outside_code(text)


def test_a_command_in_a_code_block_is_defused_for_bots():
    assert "/approve" not in inert_outside_code("```\n/approve\n```")


@pytest.mark.parametrize(
    "text",
    [
        "See https://github.com/acme/api/pull/12/files and https://example.com/acme/api/issues/5#comment-9.",
        "https://docs.example.com/guide#3-install, the colour `#1a2b3c`, and #12.",
    ],
)
def test_a_comments_links_and_references_stay_as_they_are(text):
    assert inert_outside_code(text) == text


def test_a_link_with_an_at_sign_still_leads_there_and_a_keyword_closes_nothing():
    posted = inert_outside_code("Fixes #1: [types](https://example.com/package/@types/node)@all")
    assert posted == "Fixes (#1): [types](https://example.com/package/%40types/node)@\u2060all"
