<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="seeming-906">
 <MEMBERS>
  <MEMBER name="seem" grouping="" wn="" features=""/>
  <MEMBER name="appear" grouping="" wn="" features=""/>
  <MEMBER name="be" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Attribute"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V ADJ" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
    <ADJ/>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Attribute"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V S_INF" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Theme"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Attribute"><SYNRESTRS><SYNRESTR Value="+" type="rs_to_inf"/></SYNRESTRS></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
