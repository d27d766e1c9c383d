import pytest

from training.collect.markup import without_injected, without_reasoning


@pytest.mark.parametrize(
    ("piece", "typed"),
    [
        ("<ide_selection>x = 1</ide_selection> fix it", "fix it"),
        ("fix it\n<system_note>\n```\n</system_note>\nnow\n<system-reminder>a</system-reminder>\n", "fix it\n\nnow"),
        ("<command-name>/x</command-name>\n         <command-args></command-args>", ""),
        ('<teammate-message id="a">\r\nDone.\r\n</teammate-message>', ""),
        ("<environment_context>\n<cwd>/srv", ""),
        ("<weather_context>It rains.</weather_context>", ""),
        ('<peer-message from="b">Hello</peer-message>', ""),
    ],
)
def test_injected_elements_are_removed(piece, typed):
    assert without_injected(piece) == typed


@pytest.mark.parametrize(
    "typed",
    [
        "<div>\n<p>Why is this not centred?</p>\n</div>\n",
        "<my-button>Save</my-button>",
        "<bug_report>It crashes.</bug_report>",
        "<servlet-context>\n  <name>shop</name>\n</servlet-context>",
        "<project_context>A shop.</project_context>\nAdd a cart.",
        "<system-reminder> is a tag that I keep seeing",
        "Strip <system-reminder>x</system-reminder>",
        "Parse this:\n```xml\n<system-reminder>x</system-reminder>\n```",
        "Parse this:\n\n    <system-note>x</system-note>\n\nthen stop",
        "<account>\n<user_action>y</user_action>\n</account>",
    ],
)
def test_what_the_user_pastes_stays(typed):
    assert without_injected(typed) == typed


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("<think>\n```\nhm\n</think>\n\nYes.", "Yes."),
        ("<reasoning>a</reasoning><THINK>b</THINK>Yes.", "Yes."),
        ("First.\n<thinking>hm</thinking>\nSecond.", "First.\n\nSecond."),
        ("Let me see.\n```\nx\n```\n</think>\n\nYes.", "Yes."),
        ("So it holds.</think>Yes.", "Yes."),
        ("so it holds</think>\nYes.", "Yes."),
        ("<think>\nIf a <b and the reply is cut", ""),
    ],
)
def test_inline_reasoning_is_removed(reply, said):
    assert without_reasoning(reply) == said


@pytest.mark.parametrize(
    "reply",
    [
        "<think> is the tag that opens reasoning.",
        "Split at `</think>` and keep the rest.",
        "It ends with </think>\nand goes on.",
        'Use text.split("</think>")[1].',
        "It writes <think>like this.</think> Then it answers.",
        "The output:\n```\n<think>\nhm\n</think>\n```\nStrip that.",
        "````md\n```\n</think>\n```\n````",
        "The schema:\n<reasoning>why</reasoning>",
    ],
)
def test_a_quoted_tag_stays(reply):
    assert without_reasoning(reply) == reply
