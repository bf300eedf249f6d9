import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";

const AddHost = onDemand(() => import("./AddHost"));

export const addHost = () => showDialog(<AddHost />);
