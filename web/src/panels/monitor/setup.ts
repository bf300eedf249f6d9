import { Server } from "lucide-react";
import { addHost } from "@/hosts/open";
import { addCommands } from "@/shell/commands";
import { addToSlot } from "@/shell/slots";
import { SidebarHosts } from "./SidebarHosts";

addCommands([{ title: "Add a host", group: "Hosts", icon: Server, operator: true, run: addHost }]);
addToSlot("sidebar-foot", SidebarHosts);
