const YAML = /^---[ \t]*\n(?<settings>(?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const TOML = /^\+\+\+[ \t]*\n(?<settings>(?:.*\n)*?)\+\+\+[ \t]*(?:\n|$)/;
/** After any comments. Without one, the dashes are a rule at the top of the document. */
const FIRST_KEY = /^(?:[ \t]*(?:#.*)?\n)*(?:["']?[\w$@.-]+["']?[ \t]*:(?:\s|$)|$)/;

/** Parts a document from the settings at its top, which Markdown would take for a rule and a heading. */
export function splitFrontMatter(document: string): { settings: string; language: string; body: string } {
  const text = document.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const yaml = YAML.exec(text);
  const found = yaml && FIRST_KEY.test(yaml.groups?.settings ?? "") ? yaml : TOML.exec(text);
  return {
    settings: found?.groups?.settings?.trimEnd() ?? "",
    language: found === yaml ? "yaml" : "toml",
    body: text.slice(found?.[0].length),
  };
}
