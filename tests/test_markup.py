import html
import random
import re

import pytest

from judgekit.markup import rendered


@pytest.mark.parametrize(
    "text",
    [
        "a<b and c>d, 2*3*4 <think> &amp;",
        "It costs $5 and $6, or $2+$3=$<<2+3=5>>5, or 5$ and 6$.",
        r"\$5 and \$6",
        r"\(\phantom{secret} x\)",
        r"\(\href{/never}{x}\) \(\color{white}{x}\) \(\cancel{x}\)",
        r"\(\text{&#x41;}\)",
        r"\(\frac{1}\) \(x^\) \(\left(\) \( \)",
        r"\[ never closed",
        r"\(\unknown x\) $x^10$ \(10^-3\) \(x={1,2}\)",
    ],
)
def test_what_is_no_sound_formula_stays_as_typed(text):
    assert rendered(text) == html.escape(text)


@pytest.mark.parametrize(
    "text",
    [
        'curl "https://$USERNAME:$PASSWORD@$ACCOUNT.example.com/db"',
        "export PATH=$HOME/bin:$PATH; cp $SRC$SUFFIX ${a}${b} ${host}:${port}",
        "docker run -v $(pwd):$(pwd) -u $uid:$gid $DB_USER@$DB_HOST $1:$name",
        'echo "$a.$b", $x[$i], "$a"x"$b", $a,$b and $a|$b',
        r"set $HOME\bin;$PATH",
        "=SUM($A:$B) + $A1:$C9 + $A$1",
        "$ x=1; echo $x",
        "Dear $USER_NAME$,",
        "echo $$ > pid; then kill $$",
        "Prices: $$ for lunch and $$ at night, or $$-$$$",
        "It is $5 (US$ 4), $1.5M USD (R$ 8M) or $9/month,$ 90 a year.",
        "5 $ + 6 $ = 11 $ and 2 $ x 3 $",
        "From $5-$10, $1,000/$2,000 or $3.50\N{EN DASH}$4.",
    ],
)
def test_variables_and_prices_are_not_maths(text):
    assert rendered(text) == html.escape(text)
    assert rendered(f"{text}\nSo $x$.").count("<math") == 1


@pytest.mark.parametrize(
    "text",
    [
        "the $n$th, $(k+1)$st",
        "$AB$s, $f'$s",
        r"$5\,$cm at 20 $^\circ$C",
        "radii $4,$ and $2ab$",
        "$AB:CD$ and $3:4$.",
        "Step 1 $ x = 2 $ and $$a + b$$",
        r"${}^{14}$C and $5 \text{ cm}$",
    ],
)
def test_formulas_that_resemble_them_are(text):
    assert rendered(text).count("<math") == 2


@pytest.mark.parametrize(
    ("text", "part"),
    [
        (r"so $\frac{1}{2}$.", "<mfrac>"),
        (r"\(a<b\)", "<mo>&lt;</mo>"),
        ("$$\nx^2 - 1\n$$", 'display="block"'),
        (r"\[\boxed{\sqrt[3]{8}}\]", "<menclose>"),
        (r"\(\$5 \times 10\% = f'(x) \cdot |y|, 2*3\)", "<mi>$</mi>"),
        (r"\[\begin{aligned} a &= 1 \\ b &= \mathbb{R} \end{aligned}\]", "<mtable"),
        (r"\(\text{<b>x</b>}\)", "<mtext>&lt;b&gt;x&lt;/b&gt;</mtext>"),
        (r"$1 1/2$", "<mn>1</mn><mspace"),
        ("$50% x$", "%"),
        (r"$\frac{j}{k},$ and", ">,</mo>"),
        (r"$\binom{n-1}{k-1}^2 \not= 2bc\cos A$", "<mi>cos</mi>"),
        (r"\[\begin{array}{c|c} 1 & 2 \\ \hline 3 & 4 \end{array}\]", "border-top"),
        (r"\frac{8}{15}", "<mfrac>"),
        ("Final answer:\n\\boxed{5}", "<menclose>"),
    ],
)
def test_formulas_are_rendered(text, part):
    assert "<math" in rendered(text) and part in rendered(text)


def test_random_text_keeps_its_letters_and_makes_no_other_markup():
    pieces = [*"$$$\\{}^_&%<>\"' \n7QY", r"\(", r"\)", r"\[", r"\]", r"\text{", r"\frac", "<u>"]
    chance, formulas = random.Random(0), 0
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(2, 9)))
        text = chance.choice(["{}", r"\({}\)", "${}$"]).format(text)
        page = rendered(text)
        formulas += "<math" in page
        assert all(name.startswith("m") for name in re.findall(r"</?([^ >]*)", page))
        shown = html.unescape(re.sub("<[^>]*>", "", page))
        assert all(shown.count(char) >= text.count(char) for char in '7QY<>%"'), text
    assert formulas > 150


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("## Step 1\nSo **$x$** holds.", "<h2>Step 1</h2>\n<p>So <strong><math>"),
        (
            "# A\n2*3*4, 3**2 + 4**2, a * b, a_1 and __x__",
            "2*3*4, 3**2 + 4**2, a * b, a_1 and __x__",
        ),
        ("**Sum:**\n- 5\n+ 3", '<ul class="jk-dash">'),
        ("**List**\n\n1. a\n1. b\n7. c", '<li value="7">c'),
        ("# A\n[link](/never) <b> &amp; \\* > 3", "[link](/never) &lt;b&gt; &amp;amp; \\* &gt; 3"),
        ("```\n  $x$ * y\n```", "<code>  $x$ * y"),
        ("| a | b |\n|---|---|\n| $|x|$ | 2 |", "<td>2</td>"),
        ("| a |\n|---|\n| 1 | dropped |", "| 1 | dropped |"),
    ],
)
def test_markdown_loses_nothing(text, part):
    assert part in rendered(text, markdown=True)


@pytest.mark.parametrize("before", ["", "So\n", "So\n  ", "$y$\n"])
def test_a_fence_keeps_formulas_as_typed_wherever_its_line_begins(before):
    page = rendered(f"{before}```\n$x$\n``` and $z$")
    assert "$x$" in page and "<mi>z</mi>" in page
