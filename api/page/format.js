// Numbers, dates and names as people read them.

export const count = (n, one, many = `${one}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export const day = (moment) => moment?.slice(0, 10);

export const joined = (...parts) => [...new Set(parts.filter(Boolean))].join(" · ");

export const clip = (text, most) =>
  text.length > most
    ? `${text
        .slice(0, most)
        .replace(/[\uD800-\uDBFF]$/, "")
        .trimEnd()}…`
    : text;

/** For paths, whose end says the most. */
export const clipStart = (text, most) =>
  text.length > most ? `…${text.slice(-most).replace(/^[\uDC00-\uDFFF]/, "")}` : text;

/** The folder, with its closing slash, and the file's own name. */
export function splitPath(path) {
  const cut = Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1;
  return [path.slice(0, cut), path.slice(cut)];
}

/** A text without its opening Markdown headings, for places that show the title anyway. */
export const preview = (text) => text.replace(/^(?:#{1,6} [^\n]*\n+)+(?=\S)/, "");

export const passageTitle = (passage) =>
  clip(joined(passage.title || passage.speaker || untitled(passage), passage.section.at(-1)), 200);

/** The id of a message or a note says nothing to a person. */
const untitled = ({ kind, source_id: id }) =>
  kind === "document" ? clipStart(id, 60) : kind[0].toUpperCase() + kind.slice(1);

export const entityName = ({ name, qualifier }) => (qualifier ? `${name} (${qualifier})` : name);

/** A negation needs no note, since its predicate says so. */
export const validity = ({ since, until, superseded, status }) =>
  joined(
    since && `since ${since}`,
    until && `until ${until}`,
    superseded ? "superseded" : !["current", "negated"].includes(status) && status,
  );
