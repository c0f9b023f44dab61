"""Format plain text with symbols such as A_20 and χ² for Matplotlib, HTML and LaTeX. All other text is escaped."""

import re
import textwrap
import unicodedata

from markupsafe import Markup, escape

# The groups are the base, the subscript and the optional superscript.
SYMBOL_PATTERN = re.compile(r"\b([ABEFGHJbcdsuμσ]|[uds]bar)_([\dn]0?|[A-Za-z])(?:\^([pn]))?(?!\w)")
ASYMMETRIC_ERROR_PATTERN = re.compile(r" \+([\d.]+) −([\d.]+)")
SUPERSCRIPTS = "⁻⁰¹²³⁴"
TOKEN_PATTERN = re.compile(f"{SYMBOL_PATTERN.pattern}|{ASYMMETRIC_ERROR_PATTERN.pattern}|[{SUPERSCRIPTS}]+|.")
WRAP_OPTIONS: dict = {"max_lines": 3, "placeholder": "…", "break_on_hyphens": False}
LATEX_MATH = {
    "χ": r"\chi",
    "λ": r"\lambda",
    "μ": r"\mu",
    "π": r"\pi",
    "ρ": r"\rho",
    "σ": r"\sigma",
    "θ": r"\theta",
    "α": r"\alpha",
    "⟨": r"\langle",
    "⟩": r"\rangle",
    "±": r"\pm",
    "×": r"\times",
    "<": "<",
    ">": ">",
    "|": "|",
    "−": "-",
}
LATEX_ESCAPES = {character: "\\" + character for character in "&%#_{}"}
LATEX_ESCAPES |= {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "$": r"\symbol{36}"}


def format_for_figure(text: str, width: int = 44) -> str:
    """Return `text` wrapped to `width` characters, so that Matplotlib parses only its symbols as mathtext."""
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, width, **WRAP_OPTIONS)]
    escaped_text = "\n".join(lines).replace("$", r"\$")
    return SYMBOL_PATTERN.sub(_format_mathtext_symbol, escaped_text)


def format_for_html(text: object) -> Markup:
    """Return `text` as escaped HTML, with subscripts and superscripts in its symbols."""
    return Markup(SYMBOL_PATTERN.sub(_format_html_symbol, escape(text)))


def format_for_latex(text: object) -> str:
    """Return `text` as a cell of a LaTeX table.

    The cell is in braces, so that a leading [ or * is not parsed as an argument of the preceding line break.
    """
    line = " ".join(str(text).split())
    latex = TOKEN_PATTERN.sub(_format_latex_token, line)
    return "{" + latex.replace("$$", " ").replace(" ^", "^") + "}"


def _format_latex_scripts(match: re.Match) -> str:
    _, subscript, superscript = match.groups()
    return f"_{{{subscript}}}" + (f"^{{{superscript}}}" if superscript else "")


def _format_mathtext_symbol(match: re.Match) -> str:
    return rf"{match[1]}$\mathregular{{{_format_latex_scripts(match)}}}$"


def _format_html_symbol(match: re.Match) -> str:
    base, subscript, superscript = match.groups()
    return f"{base}<sub>{subscript}</sub>" + (f"<sup>{superscript}</sup>" if superscript else "")


def _format_latex_token(match: re.Match) -> str:
    token = match[0]
    symbol_match = SYMBOL_PATTERN.fullmatch(token)
    if symbol_match:
        base = symbol_match[1]
        return f"${LATEX_MATH.get(base, base)}{_format_latex_scripts(symbol_match)}$"
    error_match = ASYMMETRIC_ERROR_PATTERN.fullmatch(token)
    if error_match:
        return f"$^{{+{error_match[1]}}}_{{-{error_match[2]}}}$"
    if token[0] in SUPERSCRIPTS:
        exponent = unicodedata.normalize("NFKC", token).replace("−", "-")
        return f"$^{{{exponent}}}$"
    if token in LATEX_MATH:
        return f"${LATEX_MATH[token]}$"
    return LATEX_ESCAPES.get(token, token)
