// A long text is shown a few sheets at a time. Each page of a document begins a sheet.

const [USUAL, LONGEST] = [5000, 15_000]; // UTF-16 units; a sheet ends at a blank line if it can
const LINE = /[^\n]{1,4000}\n?|\n/gu;
const FENCE = /^\s*(`{3,}|~{3,})/;
const TABLE_RULE = /^\|[\s:|-]+\|\s*$/;
const ROW = /row \d+$/; // of a spreadsheet, whose rows are no pages
const HEADING = /^(#{1,4}) +(\S.*)/;

/**
 * Gives `sheets` of {start, end, label, lead} and `headings` of {start, level, label}. A sheet that
 * begins within a table or a block of code has its opening as `lead`.
 */
export function layOut({ text, parts, is_markdown: isMarkdown }) {
  const toUnits = unitCounter(text);
  const pages = parts.map(({ start, label }) => ({ start: toUnits(start), label })).reverse();
  const [sheets, headings] = [[], []];
  let [page, fence, tableHead, previous] = ["", "", "", ""];
  for (const { 0: line, index: start } of text.matchAll(LINE)) {
    if (!line.startsWith("|")) tableHead = "";
    let label = "";
    while (pages.at(-1)?.start <= start) label = pages.pop().label;
    const isNewPage = label && label.replace(ROW, "") !== page;
    if (label) page = label.replace(ROW, "");
    const lead = fence || tableHead;
    const most = previous.trim() || fence ? LONGEST : USUAL;
    if (!sheets.length || (isNewPage && !lead) || start - sheets.at(-1).start >= most) {
      sheets.push({ start, label, lead });
    }
    const [mark, heading] = [line.match(FENCE)?.[1], line.match(HEADING)];
    if (isMarkdown && mark && !fence) fence = `${mark}\n`;
    else if (fence) fence = mark?.startsWith(fence.trim()) ? "" : fence;
    else if (isMarkdown && heading) headings.push({ start, ...headingOf(heading) });
    else if (isMarkdown && !tableHead && TABLE_RULE.test(line)) tableHead = previous + line;
    previous = line;
  }
  sheets.forEach((sheet, at) => (sheet.end = sheets[at + 1]?.start ?? text.length));
  return { sheets, headings };
}

const headingOf = ([, marks, words]) => ({
  level: marks.length,
  label: words.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replace(/[*`]/g, ""),
});

/** The API counts code points, and JavaScript UTF-16 units. Ask for places in rising order. */
export function unitCounter(text) {
  let [seen, units] = [0, 0];
  return (codePoints) => {
    for (; seen < codePoints && units < text.length; seen += 1) {
      units += text.codePointAt(units) > 0xffff ? 2 : 1;
    }
    return units;
  };
}
