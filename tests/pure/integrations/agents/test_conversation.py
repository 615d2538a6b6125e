import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentrota.api.conversation import Entry
from agentrota.integrations.agents.conversation import Redactor, clip_middle, clip_output, render


@pytest.mark.parametrize(
    ("secret", "printed", "shown"),
    [
        ("s3cr3t-value\n", "key=s3cr3t-value.", "key=***."),
        ("export KEY='s3cr3t-value'\r\nPORT=80\r\n", "s3cr3t-value on 80", "*** on 80"),
        ('{\n  "key": "s3cr3t-value",\n}', "{ s3cr3t-value }", "{ *** }"),
        ('{"user": "robot", "key": "s3cr3t-value"}', "got s3cr3t-value", "got ***"),
        ("-----BEGIN KEY-----\nb3BlbnNzaC1rZXk=\n-----END KEY-----", "2: b3BlbnNzaC1rZXk=", "2: ***"),
        ("postgres://app:s3cr3t-value@db/app", "bad password s3cr3t-value", "bad password ***"),
        ('pass"word\\1', '{"p": "pass\\"word\\\\1"}', '{"p": "***"}'),
        ("true", "It is true.", "It is true."),
    ],
)
def test_a_secret_is_hidden_whole_and_in_its_parts(secret, printed, shown):
    assert Redactor([secret, ""])(printed) == shown


@given(st.text(st.characters(), max_size=200), st.integers(50, 300))
def test_clipped_text_is_valid_and_within_its_limit(text, limit):
    assert len(clip_output(text, limit).encode()) <= limit


def test_a_conversation_reads_as_one_and_cannot_drive_the_terminal():
    entries = [
        Entry(kind="prompt", text="Fix it.\nSoon."),
        Entry(kind="tool", name="Bash", text="make"),
        Entry(kind="output", text="\x1b[31mError\x1b]0;title\x07\r", failed=True),
        Entry(kind="text", text="Fixed."),
    ]

    assert "\n".join(map(render, entries)) == "> Fix it.\n> Soon.\n* Bash: make\n  ! Error]0;title\nFixed."


@pytest.mark.parametrize("start", ["line\n" * 100_000, "x" * 100_000], ids=["many lines", "one line"])
def test_the_record_and_the_log_keep_the_start_and_the_end_of_a_long_output(start):
    shown = render(Entry(kind="output", text=clip_middle(f"first {start} 5 failed", 64 << 10)))
    assert shown.startswith("  | first") and shown.endswith("5 failed") and " more " in shown
    assert len(shown) < 2000
