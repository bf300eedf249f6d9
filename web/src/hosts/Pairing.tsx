import { RouteKind } from "@proto/network_pb";
import type { CreateLoginCodeResponse } from "@proto/token_pb";
import { Button } from "@/ui/Button";
import { CopyButton } from "@/ui/Copy";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { Warnings } from "./Invited";
import { openAddress, useNetwork } from "./network";

const MARGIN = 4;

function QrCode({ rows }: { rows: string[] }) {
  const size = rows.length + 2 * MARGIN;
  const path = rows.flatMap((row, y) =>
    [...row.matchAll(/1+/g)].map(
      ({ index, 0: run }) => `M${index + MARGIN} ${y + MARGIN}h${run.length}v1h-${run.length}z`,
    ),
  );
  return (
    <svg
      className="qr-code"
      viewBox={`0 0 ${size} ${size}`}
      width={size * 4}
      role="img"
      aria-label="The link as a QR code"
    >
      <path d={path.join("")} />
    </svg>
  );
}

/** `onOpened` says that the hub has a new address, so the link should be made again. */
export function Pairing({ link, onOpened }: { link: CreateLoginCodeResponse; onOpened: () => Promise<void> }) {
  const { value: network } = useNetwork();
  const { busy, error, run } = useMutation();
  const { hostname, hash } = new URL(link.url);
  const onlyHere = hostname === "127.0.0.1";
  const url = onlyHere ? `${location.origin}/${hash}` : link.url;
  const offered = network?.routes.find((route) => route.kind !== RouteKind.LOOPBACK);
  const selfSigned = url.includes("sha256=") && !network?.settings?.certificateFile && !network?.settings?.tailscaleUrl;
  return (
    <>
      {onlyHere ? (
        <div className="row wrap">
          <span className="muted">The hub answers on this machine only, so a phone cannot reach it yet.</span>
          {offered && (
            <Button busy={busy} onClick={() => run(() => openAddress(offered.address).then(onOpened))}>
              Listen at {offered.address}
            </Button>
          )}
        </div>
      ) : (
        <>
          <QrCode rows={link.qrRows} />
          <Warnings sentences={link.warnings} />
        </>
      )}
      <ErrorText>{error}</ErrorText>
      <div className="box shell-command sign-in-link">
        <code className="verbatim">{url}</code>
        <CopyButton className="end" text={url} label="Copy the link" />
      </div>
      {selfSigned && (
        <p className="small muted">
          The hub made its own certificate, so the browser warns once. Go on only if its SHA-256 fingerprint starts with{" "}
          <code>{network?.fingerprint.slice(0, 16)}</code>.
        </p>
      )}
    </>
  );
}
