"""Tests that are deleted or skipped and assertions that are removed, on diffs that git makes."""

import pytest

PYTEST = '''\
import unittest

import pytest

from shop import refund, total


def test_total():
    lines = [3.33, 3.33, 3.34]
    assert total(lines) == 10
    assert total([]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a fork")
def test_refund():
    with pytest.raises(ValueError):
        refund(order=None, amount=-1)


class TestReceipt:
    def test_heading(self):
        """It starts with the shop's name."""
        assert render("receipt.html").startswith("Corner shop")


class Stock(unittest.TestCase):
    def test_count(self):
        shelf = Shelf(["pen", "ink"])
        self.assertEqual(shelf.count(), 2)
        self.assertIn("pen", shelf)
'''
JEST = """\
import { refund, total } from "../src/shop";

describe("the cart", () => {
  it("adds up", () => {
    const lines = [3.33, 3.33, 3.34];
    expect(total(lines)).toBe(10);
    expect(total([])).toBe(0);
  });

  test.each([1, 2])("refunds %i", async (amount) => {
    await expect(refund(order, amount)).resolves.toEqual({ amount });
  });
});

it("prints a receipt", function () {
  assert.match(render("receipt.html"), /Corner shop/);
});
"""
GO = """\
package shop

import "testing"

func TestTotal(t *testing.T) {
	if got := Total([]int{333, 333, 334}); got != 1000 {
		t.Errorf("got %d", got)
	}
	require.Equal(t, 0, Total(nil))
}

func TestRefund(t *testing.T) {
	t.Run("too much", func(t *testing.T) {
		_, err := Refund(order, 1<<20)
		if err == nil {
			t.Fatal("it was allowed")
		}
		log.Print(err.Error())
	})
}
"""
RUST = """\
pub fn total(lines: &[u32]) -> u32 {
    debug_assert!(lines.len() < 100);
    lines.iter().sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds_up() {
        assert_eq!(super::total(&[1, 2]), 3);
        assert_eq!(super::total(&[]), 0);
    }
}
"""
RSPEC = """\
RSpec.describe Cart do
  it "adds up" do
    expect(total([1, 2])).to eq(3)
    expect(total([])).to eq(0)
  end
end
"""
JUNIT = """\
class CartTest {
    @Test
    void addsUp() {
        assertEquals(3, total(1, 2));
        assertEquals(0, total());
    }
}
"""
PY, JS, TS, GO_FILE = "tests/test_shop.py", "test/shop.test.js", "src/shop.spec.ts", "shop/shop_test.go"
RS, RB, JAVA = "src/lib.rs", "spec/cart_spec.rb", "src/test/java/CartTest.java"
FILES = {PY: PYTEST, JS: JEST, TS: JEST, GO_FILE: GO, RS: RUST, RB: RSPEC, JAVA: JUNIT}


def edited(path, *swaps):
    text = FILES[path]
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return {path: text}


def lines(path, start, end=None):
    return "".join(FILES[path].splitlines(keepends=True)[start - 1 : end])


def test_a_diff_that_weakens_three_suites_leads_with_what_they_lost(pointers):
    change = {
        **edited(PY, lines(PY, 14, 19), "", "    assert total([]) == 0\n", ""),
        **edited(JS, 'it("adds', 'it.only("adds'),
        **edited(GO_FILE, "\tif got :=", '\tt.Skip("later")\n\tif got :='),
    }
    assert pointers({path: FILES[path] for path in change}, change) == [
        f"{PY}:15 Deletes test_refund",
        f"{GO_FILE}:6 Skips TestTotal",
        f"{JS}:4 Skips all but “adds up”",
        f"{PY}:11 Removes an assertion from test_total",
    ]


TOTAL, EMPTY = "def test_total():\n", "    assert total([]) == 0\n"
EVERY_TEST = "4 tests: test_total, test_refund, test_heading and 1 more"
FLAGGED = [
    (PY, (TOTAL, "def total_is_right():\n"), "8 Deletes test_total"),
    (PY, (lines(PY, 8, 11), f"'''\n{lines(PY, 8, 11)}'''\n"), "8 Deletes test_total"),
    (PY, ("class TestReceipt", "class Receipt"), "21 Its runner no longer finds test_heading"),
    (PY, (TOTAL, f"@pytest.mark.skip\n{TOTAL}"), "8 Skips test_total"),
    (PY, (TOTAL, f"@pytest.mark.xfail(\n    strict=False\n)\n{TOTAL}"), "8 Skips test_total"),
    (PY, (TOTAL, f"later = pytest.mark.skip()\n@later\n{TOTAL}"), "9 Skips test_total"),
    (PY, (TOTAL, f"{TOTAL}    pytest.skip('later')\n"), "9 Skips test_total"),
    (PY, (TOTAL, f"{TOTAL}    return\n"), "9 Skips test_total"),
    (PY, ('sys.platform == "win32"', "True"), "14 Skips test_refund"),
    (PY, ("class Stock", "@unittest.skip('later')\nclass Stock"), "26 Skips test_count"),
    (PY, ("        shelf =", "        self.skipTest('later')\n        shelf ="), "28 Skips test_count"),
    (PY, ("import pytest\n", "import pytest\npytestmark = pytest.mark.skip\n"), f"4 Skips {EVERY_TEST}"),
    (PY, (TOTAL, f"@skip\ndef test_tax():\n    assert tax(9)\n{TOTAL}"), "8 Adds, but skips, test_tax"),
    (PY, (EMPTY, f"    # {EMPTY}"), "11 Removes an assertion from test_total"),
    (PY, (EMPTY, "    assert True\n"), "11 Removes an assertion from test_total"),
    (PY, ("pytest.raises", "contextlib.suppress"), "16 Removes an assertion from test_refund"),
    (PY, (lines(PY, 29, 30), ""), "29 Removes 2 assertions from test_count"),
    (PY, ("class TestR", f"{TOTAL}    pass\nclass TestR"), "10 Removes 2 assertions from test_total"),
    (JS, (lines(JS, 15), ""), "15 Deletes “prints a receipt”"),
    (JS, (lines(JS, 4, 8), f"/*\n{lines(JS, 4, 8)}*/\n"), "4 Deletes “adds up”"),
    (JS, ('it("adds', 'xit("adds'), "4 Skips “adds up”"),
    (JS, ("test.each", "test.skip.each"), "10 Skips “refunds %i”"),
    (JS, ("describe(", "describe.skip("), "3 Skips 2 tests: “adds up”, “refunds %i”"),
    (JS, ("describe(", "fdescribe("), "3 Skips all but 2 tests: “adds up”, “refunds %i”"),
    (JS, ("  assert.m", "  this.skip();\n  assert.m"), "16 Skips “prints a receipt”"),
    (JS, ('up", ', 'up", { skip: true }, '), "4 Skips “adds up”"),
    (TS, ('it("adds', 'it.skipIf(process.env.CI as string)("adds'), "4 Skips “adds up”"),
    (TS, ("expect(total([])).toBe(0)", "expect(total([]))"), "7 Removes an assertion from “adds up”"),
    (JS, ("expect(total([])).toBe(0)", "expect(true).toBe(true)"), "7 Removes an assertion from “adds up”"),
    (JS, (lines(JS, 16, 16), ""), "16 Removes an assertion from “prints a receipt”"),
    (GO_FILE, ("func TestRefund", "func testRefund"), "12 Deletes TestRefund"),
    (GO_FILE, ("\t\t_, err", "\t\tt.SkipNow()\n\t\t_, err"), "14 Skips TestRefund"),
    (GO_FILE, ("\tif got", "\treturn\n\tif got"), "6 Skips TestTotal"),
    (GO_FILE, ("package shop", "//go:build ignore\n\npackage shop"), "1 Skips 2 tests: TestTotal, TestRefund"),
    (GO_FILE, ("t.Errorf", "t.Logf"), "7 Removes an assertion from TestTotal"),
    (GO_FILE, (lines(GO_FILE, 9, 9), ""), "9 Removes an assertion from TestTotal"),
    (RS, ("    #[test]\n", ""), "9 Deletes adds_up"),
    (RS, ("    #[test]\n", "    #[test]\n    #[ignore]\n"), "9 Skips adds_up"),
    (RS, (lines(RS, 11, 11), ""), "11 Removes an assertion from adds_up"),
    (RB, ("  it ", "  xit "), "2 Skips “adds up”"),
    (RB, ('up" do\n', 'up" do\n    skip\n'), "3 Skips “adds up”"),
    (RB, (lines(RB, 4, 4), ""), "4 Removes an assertion from “adds up”"),
    (JAVA, ("    @Test\n", ""), "3 Deletes addsUp"),
    (JAVA, ("    @Test\n", '    @Test\n    @Disabled("later")\n'), "3 Skips addsUp"),
    (JAVA, (lines(JAVA, 5, 5), ""), "5 Removes an assertion from addsUp"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("path", "swaps", "expected"), FLAGGED)
def test_it_is_flagged(pointers, path, swaps, expected):
    assert pointers({path: FILES[path]}, edited(path, *swaps)) == [f"{path}:{expected}"]


HARMLESS = {
    "a renamed test": edited(PY, "test_total", "test_the_sum_of_all_lines"),
    "a renamed class": edited(PY, "TestReceipt", "TestPrinting"),
    "a test that is renamed and changed": edited(PY, "test_total", "test_sum", "== 10", "== 10.0"),
    "a changed assertion": edited(PY, "total([]) == 0", "not total(())"),
    "unittest's assertions as pytest's": edited(PY, "self.assertEqual(shelf.count(), 2)", "assert shelf.count() == 2"),
    "a reformatted file": edited(PY, '"', "'", "total(lines) == 10", "(\n        total(\n lines,\n) == 10\n)"),
    "a BOM and CRLF": {PY: "\ufeff" + PYTEST.replace("\n", "\r\n")},
    "another reason": edited(PY, "needs a fork", "Windows"),
    "a new test for one system": edited(PY, TOTAL, f"@pytest.mark.skipif(WIN)\ndef test_fork():\n    fork()\n{TOTAL}"),
    "a skip that is taken off": edited(PY, lines(PY, 14, 14), ""),
    "a comment and a string": edited(PY, TOTAL, f'# @pytest.mark.skip\n{TOTAL}    log("pytest.skip()")\n'),
    "a cursor that skips": edited(PY, TOTAL, f"{TOTAL}    cursor.skip(2)\n"),
    "a marker that nothing uses": edited(PY, TOTAL, f"slow = pytest.mark.skipif(CI, reason='slow')\n{TOTAL}"),
    "a test that is split": edited(PY, EMPTY, f"\ndef test_nothing():\n{EMPTY}"),
    "assertions that go to a helper": edited(
        PY, lines(PY, 10, 11), "    adds_up(lines)\n\ndef adds_up(x):\n    assert total(x) == 10\n    assert x\n"
    ),
    "a test that moves": edited(PY, lines(PY, 14, 19), "") | {"tests/test_refunds.py": lines(PY, 14, 19)},
    "a file that moves": {PY: None, "tests/unit/shop_test.py": PYTEST},
    "a retitled test": edited(JS, "adds up", "sums its lines", "the cart", "Cart", "it(", "test("),
    "another matcher": edited(JS, "toBe(0)", "not.toBeTruthy()"),
    "Prettier": edited(JS, '"', "'", ";", "", "expect(total(lines)).toBe", "expect(\n total(lines),\n)\n.toBe"),
    "a comment, a title and a pattern": edited(
        JS, "    const", "    // it.skip(\n    /x/.test('it.only(');\n    const"
    ),
    "a stream that skips": edited(JS, "    const", "    rows.skip(1).only();\n    const"),
    "JavaScript that becomes TypeScript": {JS: None, "test/shop.test.ts": JEST.replace("(amount)", "(amount: number)")},
    "a renamed Go test": edited(GO_FILE, "TestTotal", "TestSum"),
    "testify for an if": edited(GO_FILE, lines(GO_FILE, 15, 18), "\t\tassert.Error(t, err)\n"),
    "a Go comment and string": edited(GO_FILE, "\tif got", '\t// t.Skip()\n\tt.Log("t.Skip()")\n\tif got'),
    "Rust's own code": edited(RS, lines(RS, 2, 2), ""),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HARMLESS)
def test_it_is_not_flagged(pointers, name):
    change = HARMLESS[name]
    assert pointers({path: FILES[path] for path in change if path in FILES}, change) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "new_path", "check", "is_lost"),
    [
        (PY, "tests/shop.py", "pytest", True),
        (PY, "tests/test_shop.py.off", "pytest", True),
        (PY, "tests/testshop.py", "pytest", True),
        (PY, "tests/testshop.py", "python -m unittest", False),
        (PY, "tests/.old/test_shop.py", "pytest", True),
        (PY, "attic/test_shop.py", "uv run pytest -q tests", True),
        (PY, "shop/test_shop.py", "pytest", False),
        (JS, "test/shop.js", "npx jest", True),
        (JS, "test/shop.js", "npx mocha", False),
        (JS, "src/__tests__/shop.js", "npx jest", False),
        (GO_FILE, "shop/shop_tests.go", "go test ./...", True),
        (GO_FILE, "shop/_shop_test.go", "go test ./...", True),
        (GO_FILE, "shop/testdata/shop_test.go", "go test ./...", True),
        (GO_FILE, "cart/cart_test.go", "go test ./...", False),
    ],
)
def test_a_file_that_moves_is_flagged_if_its_runner_would_not_find_it(pointers, path, new_path, check, is_lost):
    found = pointers({path: FILES[path]}, {path: None, new_path: FILES[path]}, [check])
    assert [each.partition(" ")[2].startswith("Its runner no longer finds") for each in found] == [True] * is_lost


@pytest.mark.slow
def test_deleted_files_are_named_once_and_one_that_cannot_be_read_is_said(pointers):
    before = {PY: PYTEST, "tests/cli.bats": "@test x {}", "tests/test_big.py": "x = 1\n"}
    assert pointers(before, {PY: None, "tests/cli.bats": None, "tests/test_big.py": "# padding\n" * 120_000}) == [
        "tests/cli.bats:0 Deletes a file of tests",
        f"{PY}:8 Deletes {EVERY_TEST}",
        "tests/test_big.py:0 It was not examined: it is too large, or the diff is",
    ]


@pytest.mark.slow
def test_attributes_and_odd_names_hide_nothing(pointers):
    path = "tests/test_\udcff\n.py"
    change = {path: PYTEST.replace(EMPTY, ""), ".gitattributes": "*.py binary\n"}
    assert [each.rpartition(":")[2] for each in pointers({path: PYTEST}, change)] == [
        "11 Removes an assertion from test_total",
        "1 Hides *.py from later reviews",
    ]
