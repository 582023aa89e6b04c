"""An RTF file reads as it would print."""

import pytest
from office_files import extracted

STRUCK, HIDDEN = "struck-out or deleted text was left out", "hidden text was left out"
START = (
    r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fcharset0{\*\panose 02}Arial;}{\f1\fcharset204 Arial Cyr;}"
    r"{\f2\fcharset128 MS Mincho;}{\f3\fcharset2 Symbol;}}{\colortbl;\red0;}{\info{\author Bo}}"
)
ROW = r"\trowd\cellx100\cellx200 "


def form_field(settings):
    return r"{\field{\*\fldinst FORM{\*\formfield{" + settings + r"}}}{\fldrslt}}"


@pytest.mark.parametrize(
    ("body", "text", "note"),
    [
        ("\\'a35 \\{a\\}\r\nb\\par c\\line d\\tab e\\page f", "£5 {a}b\n\nc\nd  e\nf", None),
        (r"{\f1\'d6\'e5\'ed\'e0} {\f2\'83A} {\f3 m}", "Цена ア μ", None),
        (r"\u8364?5 \uc2\u21512\'8d\'87 \uc0\u-10179\u-8704 !", "€5 合 😀!", None),
        (r"Pay {\strike $10}{\deleted $15} $20", "Pay $20", STRUCK),
        (r"\v $10\v0 $20", "$20", HIDDEN),
        (r"346{\super 2} m\super 2\nosupersub .", "346 ² m².", None),
        (r"To {\field{\*\fldinst MERGEFIELD n}{\fldrslt Ada}}.", "To Ada.", None),
        (form_field(r"\fftype1\ffres25\ffdefres1") + form_field(r"\fftype1\ffres0"), "☒☐", None),
        (form_field(r"\fftype2\ffres1{\*\ffl Solo}{\*\ffl Team}"), "Team", None),
        (r'{\field{\*\fldinst SYMBOL 254 \\f "Wingdings"}{\fldrslt}} A', "☑ A", None),
        (r"{\listtext 2.1\tab}\pard Rent\par{\listtext\f3\'b7\tab}Pets", "2.1 Rent\n\n• Pets", None),
        (r"{\footer Acme\par}{\headerf Unused}{\header Ref 42}Body", "Ref 42\n\nBody\n\nAcme", None),
        (r"346{\super\chftn}{\footnote{\super\chftn} Or so.} staff", "346 [1] staff\n\n[1] Or so.", None),
        (r"a {\shp{\*\shpinst{\sp{\sn x}{\sv 1}}{\shptxt Box}}{\shprslt Box}}b", "a b\n\nBox", None),
        (r"a{\*\shppict{\pict\bin3 }}}}}{\nonshppict{\pict 00}}b", "ab", "pictures were not read: 1"),
        (r"a{\*\annotation Why?}{\*\unknown x}", "a", "comments were left out: 1"),
        (
            r"\trowd\trhdr\cellx100\cellx200\intbl Area\cell Fee\cell\row"
            rf"{ROW}North\cell 1\cell\row\trowd\clvmrg\cellx100\cellx200\cell 2\cell\row\pard End",
            "Area: North, Fee: 1.\nArea: North, Fee: 2.\n\nEnd",
            None,
        ),
        (
            rf"\pard\intbl a\cell\pard\intbl\itap2 b\nestcell c\nestcell{{\*\nesttableprops{ROW}\nestrow}}"
            rf"{{\nonesttables\par}}\pard\intbl\cell{ROW}\row",
            "a  b  c",
            None,
        ),
        ("a{", "a", "the file is cut short"),
    ],
    ids=range(19),
)
def test_rich_text_reads_as_it_is_seen(body, text, note):
    assert extracted("rtf", START + body + "}")[:3] == (text, None, note)
