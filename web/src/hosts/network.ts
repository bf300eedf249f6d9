import { NetworkService, RouteKind, TailscaleService } from "@proto/network_pb";
import { clientOf } from "@/api/hub";
import { usePolled } from "@/data/usePolled";
import { useRequest } from "@/data/useRequest";

export const network = clientOf(NetworkService);
const tailscale = clientOf(TailscaleService);

export const ROUTE_NAMES: Record<RouteKind, string> = {
  [RouteKind.UNSPECIFIED]: "Other",
  [RouteKind.PROXY]: "Reverse proxy",
  [RouteKind.TAILSCALE]: "Tailscale",
  [RouteKind.WIREGUARD]: "WireGuard",
  [RouteKind.NETBIRD]: "NetBird",
  [RouteKind.ZEROTIER]: "ZeroTier",
  [RouteKind.DIRECT]: "Direct IP",
  [RouteKind.LOOPBACK]: "This machine",
};

/** It is read again and again, so a VPN shows as soon as it is up. */
export const useNetwork = () =>
  usePolled("network", async (signal) => (await network.getNetwork({}, { signal })).network, 3000);

export const useTailscale = () =>
  useRequest("tailscale", async (signal) => (await tailscale.getTailscale({}, { signal })).tailscale);

/** Has the hub listen at one more address. */
export async function openAddress(address: string): Promise<void> {
  const { settings, routes = [] } = (await network.getNetwork({})).network ?? {};
  if (routes.some((route) => route.address === address && route.open)) return;
  await network.updateNetwork({ listen: { values: [...(settings?.listen ?? []), address] } });
}
