import { forgetDevice, useDevice } from "./device";
import { messageOf } from "./errors";
import { hub } from "./hub";

// Most browsers name their ancestors too, so the first match wins.
const BROWSERS = { Edg: "Edge", Firefox: "Firefox", Chrome: "Chrome", Safari: "Safari" };
const SYSTEMS = { Android: "Android", iPhone: "iPhone", iPad: "iPad", Mac: "macOS", Win: "Windows", Linux: "Linux" };

function deviceName(): string {
  const pick = (names: object) => Object.entries(names).find(([mark]) => navigator.userAgent.includes(mark))?.[1];
  return [pick(BROWSERS) ?? "Browser", pick(SYSTEMS)].filter(Boolean).join(" on ");
}

/** Trades the address's `#code=…`, if there is one, for this browser's token. A spent link signs nobody out. */
export async function signInFromLink(): Promise<void> {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    const { secret, token } = await hub.tokens.exchangeLoginCode({ code, deviceName: deviceName() });
    useDevice.setState({ secret, tokenId: token?.id, role: token?.role, notice: "" });
  } catch (error) {
    if (!useDevice.getState().secret) forgetDevice(messageOf(error));
  }
}
