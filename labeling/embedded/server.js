// Asking the server. A failure is an answer like any other, with a sentence for the annotator.

const SILENT = "The server does not answer.";
const SIGNED_OUT = "You are signed out. Sign in again in another tab.";

export async function ask(method, path, body) {
  try {
    const answer = await fetch(`{prefix}/api/${path}/`, {
      method,
      headers: { "Content-Type": "application/json", "X-Judgekit": "page" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(20_000),
    });
    const said = await answer.json();
    const detail = answer.status === 401 ? SIGNED_OUT : answer.status >= 500 ? SILENT : said.detail;
    return { ok: answer.ok, status: answer.status, said, detail };
  } catch {
    return { ok: false, status: 0, said: {}, detail: SILENT };
  }
}

export function asResult({ label, failure, note }) {
  const part = (name, value) => ({ from_name: name, value });
  return [
    part("label", { choices: [label] }),
    part("failure", { choices: [failure] }),
    part("note", { text: [note] }),
  ];
}

export function fromResult(result) {
  const value = (name) => result.find((part) => part.from_name === name)?.value ?? {};
  return {
    label: value("label").choices?.[0] ?? "",
    failure: value("failure").choices?.[0] ?? "",
    note: [value("note").text ?? ""].flat().join("\n"),
  };
}
