import { PreviewService } from "@proto/preview_pb";
import { Topic } from "@proto/watch_pb";
import { clientOf } from "@/api/hub";
import { table } from "@/data/Table";

export const previewService = clientOf(PreviewService);

/** Those that have been started or offered, on every host. For operators. */
export const previews = table(Topic.PREVIEWS, "preview", previewService.listPreviews, (page) => page.previews);

/** A one-time link that signs this browser in to a preview, and lands on `path`. */
export async function linkTo(previewId: string, path: string, signal?: AbortSignal) {
  // Safari keeps no cookies in a frame whose name is under `localhost`.
  const byPort = navigator.vendor.startsWith("Apple");
  const link = await previewService.openPreview({ previewId, path, webOrigin: location.origin, byPort }, { signal });
  if (link.origin === location.origin) throw new Error("A preview must not be served at Truss's own address.");
  return link;
}
