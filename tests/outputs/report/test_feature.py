"""The panels of the open feature."""

import pytest

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect
MINUS = "\N{MINUS SIGN}"


def test_overview_and_best_feature(page):
    assert page.locator(".tile b").all_text_contents() == ["5", "1", "0", "1", "3"]
    expect(page.locator("#detail > header")).to_have_text("Feature 007m/z 195.0877RT 2.00 minCCS 141.2 Å²")
    assert page.locator(".card .probability").all_text_contents() == ["85%", "4%", "<1%"]
    expect(page.locator("#candidates h3")).to_contain_text("the best 3 of 40; none of these: 11%")
    assert page.locator("#evidence th b").all_text_contents() == ["fragmentation", "a plugin", "Score"]
    assert page.locator("#evidence td.chosen").all_text_contents() == ["+4.0", "\N{MINUS SIGN}0.5", "3.5"]
    expect(page.locator(".card .undrawn")).to_have_text("not a SMILES")
    expect(page.locator("#abundance h3")).to_contain_text("detected in 2 of 3; absent from the blanks")
    expect(page.locator("#caveat")).to_be_in_viewport()


def test_a_browser_of_2023_unpacks_the_same_numbers(page, results):
    older = page.context.browser.new_page(offline=True)
    older.add_init_script("delete Uint8Array.fromBase64")
    older.goto((results / "report.html").as_uri())
    older.wait_for_selector("body[data-ready]")
    columns = "[data.peakMz, data.abundance, data.names].map((column) => [...column])"
    assert older.evaluate(columns) == page.evaluate(columns) and all(page.evaluate(columns))
    older.close()


def test_peaks_show_their_fragments(open_report, results):
    page = open_report(results, "#feature=a+%22b%22+%3Cc%3E%26%C3%A9%2C%231")
    expect(page.locator("#spectrum h3")).to_contain_text("explains 1 of 2 fragment peaks")
    page.locator(".plot").scroll_into_view_if_needed()
    line = page.locator(".peak.explained").bounding_box()
    page.mouse.move(line["x"], line["y"] + 20)
    expect(page.locator(".beside figcaption")).to_contain_text("C₆H₅O⁻ m/z 93.0346")
    assert page.locator("#spectrum .picture .atom:not(.faded)").all_text_contents() == [
        "O"
    ]  # the phenol's; [H] is not counted
    page.mouse.down()
    page.mouse.move(line["x"] - 60, line["y"] + 20)
    page.mouse.up()
    assert page.locator(".peak").count() < 2
    page.press(".plot", "0")
    expect(page.locator(".peak")).to_have_count(2)


@pytest.mark.usefixtures("chromium_only")
def test_a_double_click_ends_the_zoom(page):
    page.press(".plot", "+")
    expect(page.locator(".peak")).to_have_count(1)
    page.dblclick(".plot")
    expect(page.locator(".peak")).to_have_count(3)


def captions(page):
    """Of all seven peaks of caffeine, reached by the keyboard."""
    page.focus(".plot")
    for _ in range(7):
        page.keyboard.press("ArrowLeft")
    found = []
    for _ in range(7):
        found.append(page.inner_text(".beside figcaption"))
        page.keyboard.press("ArrowRight")
    return found


def test_each_peak_says_what_is_known_of_it(crowded):
    first = captions(crowded)
    titles = ["Unexplained", "Unexplained", "C₅H₈N₃⁺", "C₆H₈N₃O⁺", "Not scored", "Unexplained", "Precursor"]
    assert [caption.split(" m/z")[0] for caption in first] == titles
    assert "Candidate 2 explains it as C₄H₇N₂⁺" in first[1]
    assert f"the marked atoms {MINUS} CO" in first[2]
    assert "marked atoms" not in first[3]
    expect(crowded.locator("#spectrum h3")).to_contain_text("2 of 5 fragment peaks, 76% of their intensity")
    for place, title in (2, "No fragment listed"), (3, "Not computed"):
        crowded.click(f".card >> nth={place}")
        assert [caption.split(" m/z")[0] for caption in captions(crowded)] == [title] * 6 + ["Precursor"]


def test_comparing_two_candidates(crowded):
    def marked(kind):
        return crowded.locator(f".label.{kind}").all_text_contents(), crowded.locator(f".dot.{kind}").count()

    expect(crowded.locator("#deciding")).to_contain_text(
        "leads candidate 2 by 2.0 in log odds. For it: kind of evidence 7"
    )
    expect(crowded.locator("#deciding")).to_contain_text("Against it: kind of evidence 9")
    expect(crowded.locator("#deciding")).to_be_in_viewport()
    assert crowded.locator("#evidence th b").all_text_contents()[:2] == ["kind of evidence 7", "kind of evidence 9"]
    crowded.focus(".plot")
    for key in ["ArrowLeft"] * 5 + ["+"]:
        crowded.keyboard.press(key)
    zoomed = crowded.locator(".plot .tick").all_text_contents()
    assert crowded.locator(".peak").count() == 4
    assert (marked("only-chosen"), marked("only-rival")) == ((["C₅H₈N₃⁺"], 1), (["C₄H₇N₂⁺"], 1))
    crowded.click(".card >> nth=1")
    assert crowded.locator(".plot .tick").all_text_contents() == zoomed
    assert (marked("only-chosen"), marked("only-rival")) == ((["C₄H₇N₂⁺"], 1), (["C₅H₈N₃⁺"], 1))
    expect(crowded.locator(".gallery .change").first).to_have_text("+ H₂O")
    crowded.keyboard.press("ArrowDown")
    assert crowded.locator(".peak").count() == 7


def test_samples_are_listed_by_group(crowded):
    rows = [" ".join(text.split()) for text in crowded.locator("summary").all_inner_texts()]
    assert rows == [
        "plasma in 1 of 2 mean 26",
        "skin in 2 of 2 mean 5.1e4",
        "No group in 1 of 1 mean 7.1",
        "Blanks in 0 of 1 mean 0",
    ]
    for place in 0, 1:
        crowded.press(f"summary >> nth={place}", "Enter")
    crowded.keyboard.press("ArrowDown")  # the lists stay open for the next feature
    assert crowded.locator(".samples li").all_text_contents() == ["plasma 2 51", "skin 2 1.0e5", "skin 10 1.0e3"]
    expect(crowded.locator(".samples .note")).to_have_text("Not detected in plasma 1.")


def test_a_structure_enlarges(crowded):
    small = crowded.locator(".card .bonds").first.bounding_box()
    crowded.press("text=Enlarge", "Enter")
    assert crowded.locator("#enlarged .bonds").first.bounding_box()["width"] > 3 * small["width"]
    crowded.keyboard.press("Escape")
    expect(crowded.get_by_text("Enlarge")).to_be_focused()


def test_markup_stays_text(page, annotation):
    markup = annotation.features["name"][2]
    page.click(".row >> nth=1")
    expect(page.locator(".card .name").first).to_have_text(markup)
    page.click("#open-run")
    expect(page.locator("#run li")).to_have_text(markup)
    assert page.locator("script").count() == 1


def test_a_run_without_hits(open_report, bare_results, listed):
    folder, count = bare_results
    page = open_report(folder)
    assert len(listed()) == count
    expect(page.locator("#detail")).to_contain_text("Not ranked" if count else "no features")


def test_generated_structures_are_marked(open_report, generated_results, denovo_results, listed):
    page = open_report(generated_results)
    expect(page.locator("#candidates h3")).to_contain_text("the best 3 of 40, and 1 generated structure; none")
    assert page.locator(".card.generated .name").all_text_contents() == ["Generated C8H10N4O2"]
    assert page.locator("#evidence td:last-child").all_text_contents() == ["", "", "0.5"]
    assert page.locator("#candidates .warning").count() == 0
    for folder in generated_results, denovo_results:
        page = open_report(folder, "#feature=5")
        expect(page.locator(".tile small").first).to_contain_text("1 generated")
        expect(page.locator("#candidates h3")).to_contain_text("Candidates1 generated structure; none of these: 80%")
        expect(page.locator("#candidates .warning")).to_contain_text("not a database record")
        expect(page.locator("#spectrum h3")).to_contain_text("no fragments are listed")
        page.fill("#search", "generated")
        assert listed() == page.locator(".row.generated > div:first-child").all_text_contents() == ["5"]


CLIPPED = """selector => [...document.querySelectorAll(selector)].filter(element => {
  const box = element.getBoundingClientRect(), frame = element.closest(".panel, nav")?.getBoundingClientRect() ?? box;
  const overflows = element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 2;
  return overflows || box.right > Math.min(frame.right, innerWidth) + 1 || box.bottom > frame.bottom + 1;
}).map(element => element.outerHTML.slice(0, 150))"""
TABLES = ".panel, table, th, td, summary, summary > span, .samples li"


def test_no_table_is_clipped_at_1280_pixels(crowded):
    crowded.evaluate("document.styleSheets[0].insertRule('.panel { content-visibility: visible !important }')")
    for button in "summary >> nth=2", "text=Show all 12", "#neighbours tbody tr >> nth=-1":
        assert crowded.evaluate(CLIPPED, TABLES) == []
        crowded.click(button)
    assert crowded.evaluate(CLIPPED, "#columns > *, .row:nth-child(-n + 15) > .number") == []
    assert crowded.evaluate("[document.documentElement, byId('detail')].every(e => e.scrollWidth <= e.clientWidth)")


@pytest.mark.parametrize(("expanded", "cards"), [(False, 6), (True, 12)])
def test_a_printout_has_all_of_a_feature(crowded, expanded, cards):
    crowded.fill("#study", "Skin study")
    if expanded:
        crowded.click("text=Show all 12")
    crowded.set_viewport_size({"width": 703, "height": 1032})  # A4 within the margins
    crowded.evaluate(  # Firefox cannot be told to emulate print
        """() => {
          for (const {media} of document.styleSheets[0].cssRules)
            if (media) media.mediaText = media.mediaText.replace("screen", "speech").replace("print", "screen");
          dispatchEvent(new Event("beforeprint"));
        }"""
    )
    assert crowded.evaluate(CLIPPED, f"{TABLES}, .name, .card, .node, #detail") == []
    assert crowded.inner_text("body").startswith("Skin study · MoleRanker report\n\nNames are predictions")
    counts = [
        crowded.locator(f"{each}:visible").count()
        for each in (".card", ".total td", "#neighbours tbody tr", ".samples li")
    ]
    assert counts == [cards, cards, 23, 4]
