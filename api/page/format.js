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

/** A text without its opening Markdown heading, for places that show the title anyway. */
export const preview = (text) => text.replace(/^#{1,6} [^\n]*\n+(?=\S)/, "");

export const passageTitle = (passage) =>
  clip(joined(passage.title || passage.speaker || passage.source_id, passage.section.at(-1)), 200);

export const entityName = ({ name, qualifier }) => (qualifier ? `${name} (${qualifier})` : name);

export const validity = ({ since, until, superseded }) =>
  joined(since && `since ${since}`, until && `until ${until}`, superseded && "superseded");
