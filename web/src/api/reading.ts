/** Reading lists and bodies that come in parts. */

type Page = { nextPageToken: string };

/** Every page of a list. There is always a first one, and its cursor is the one to watch from. */
export async function allPages<P extends Page>(
  list: (page: { pageSize: number; pageToken: string }) => Promise<P>,
): Promise<[P, ...P[]]> {
  let page = await list({ pageSize: 1000, pageToken: "" });
  const pages: [P, ...P[]] = [page];
  while (page.nextPageToken) {
    page = await list({ pageSize: 1000, pageToken: page.nextPageToken });
    pages.push(page);
  }
  return pages;
}

/** Pieces may end inside a character, so they are joined before anything decodes them. */
export async function joinPieces(pieces: AsyncIterable<{ data: Uint8Array }>, type = ""): Promise<Blob> {
  const parts: BlobPart[] = [];
  for await (const { data } of pieces) parts.push(data as Uint8Array<ArrayBuffer>);
  return new Blob(parts, { type });
}
